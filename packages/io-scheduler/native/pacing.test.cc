// Prints when each read ends, in microseconds. The arguments are a rate, then each read's arrival and length.
#include "pacing.h"

#include <cstdio>
#include <cstdlib>

int main(int count, char** arguments) {
  io::Timeline timeline(std::atof(arguments[1]));
  for (int i = 2; i + 1 < count; i += 2) {
    const io::Clock::time_point arrival(std::chrono::microseconds(std::atoll(arguments[i])));
    const io::Clock::time_point end = timeline.reserve(arrival, std::atoll(arguments[i + 1]));
    std::printf("%.0f\n", std::chrono::duration<double, std::micro>(end.time_since_epoch()).count());
  }
}
