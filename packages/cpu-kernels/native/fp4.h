#pragma once

#include <cstdint>

namespace k3 {

alignas(64) constexpr float kFp4Values[16] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0f, -0.5, -1, -1.5, -2, -3, -4, -6};
alignas(16) constexpr int8_t kFp4Doubled[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// x86 multiplies unsigned bytes by signed ones, so there the doubled values are raised by this much.
constexpr int8_t kFp4Offset = 12;

// 32 inputs rounded to int8, to meet one MXFP4 block.
struct InputBlock {
  // The even columns and then the odd ones, as the low and the high nibbles come out.
  int8_t values[32];
  // Undoes kFp4Offset. VNNI takes it whole. Otherwise it is two 16-bit numbers, for the first and for the last two bytes
  // of every four. Half a block's product is at most 16 * 12 * 127, so sums that start there may wrap and still end exact.
  int32_t offset;
  float scale;
};

}  // namespace k3
