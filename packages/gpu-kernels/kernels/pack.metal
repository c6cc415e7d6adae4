// A SIMD-group packs one row of BF16, and a lane takes every 32nd chunk.
#include <metal_stdlib>
#include "matrix.h"
using namespace metal;

struct PackArgs {
  uint matrix[6];
  uint rows, columns;
};

enum { PACK_SPAN = 2048, PACK_OCTAVE = 128, PACK_MOST_LOWERED = 2048 };

inline bool fitsAbove(uint base, uint bits) { return (bits & 0x7fffu) - base < uint(PACK_SPAN); }

[[max_total_threads_per_threadgroup(128)]]
kernel void pack_rows(constant PackArgs& p [[buffer(0)]], device const uchar* values [[buffer(1)]],
                      device uint* out [[buffer(2)]], device uint* lists [[buffer(3)]],
                      uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint row = group.x * 4 + tid / 32, lane = tid % 32, chunks = p.columns / CHUNK, room = listWords(chunks) - 1;
  if (row >= p.rows) return;
  device const ushort* from = (device const ushort*)matrixOf(p.matrix, values, values).values + ulong(row) * p.columns;
  device uint* list = lists + row * listWords(chunks);
  uint top = PACK_SPAN - 1;
  for (uint c = lane; c < p.columns; c += 32) top = max(top, uint(from[c]) & 0x7fffu);
  uint base = simd_max(top) - (PACK_SPAN - 1);
  for (uint lowered = 0; lowered < PACK_MOST_LOWERED && base >= PACK_OCTAVE; lowered += PACK_OCTAVE) {
    uint outside = 0;
    for (uint c = lane; c < p.columns; c += 32) outside += fitsAbove(base, uint(from[c])) ? 0u : 1u;
    if (simd_sum(outside) <= room) break;
    base -= PACK_OCTAVE;
  }

  uint count = 0;
  for (uint firstChunk = 0; firstChunk < chunks; firstChunk += 32) {
    uint chunk = firstChunk + lane, own = 0;
    if (chunk < chunks) {
      uint words[12] = {0};
#pragma unroll
      for (uint c = 0; c < CHUNK; c++) {
        uint bits = uint(from[chunk * CHUNK + c]), code = fitsAbove(base, bits) ? (bits - base) << (c & 16) : 0u;
        own += fitsAbove(base, bits) ? 0u : 1u;
        words[c % 8] |= (code & 0x00ff00ffu) << (c & 8);
        words[8 + c % 4] |= rotateLeft(code & 0x87008700u, (32 - (c & 12)) % 32);
      }
#pragma unroll
      for (uint i = 0; i < 12; i++) out[element_at(row, chunks, chunk) * 12 + i] = words[i];
    }
    // Each lane's outliers follow those of the lanes before it.
    uint through = own;
    for (uint distance = 1; distance < 32; distance *= 2) {
      uint before = simd_shuffle(through, ushort((lane - distance) % 32));
      if (lane >= distance) through += before;
    }
    for (uint column = chunk * CHUNK, left = own; left > 0; column++) {
      if (fitsAbove(base, uint(from[column]))) continue;
      uint place = count + through - --left;
      if (place <= room) list[place] = uint(from[column]) | column << 16;
    }
    count += simd_sum(own);
  }
  for (uint place = count + 1 + lane; place <= room; place += 32) list[place] = 0;
  if (lane == 0) list[0] = base | (count > room ? 0xffffu : count) << 16;
}
