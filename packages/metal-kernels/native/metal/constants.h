// Values of Metal's enumerations, under Apple's names and with Apple's widths.
#pragma once

#include "objc.h"

namespace k3::metal {

constexpr NSUInteger MTLCommandBufferStatusCompleted = 4;
constexpr NSInteger MTLGPUFamilyMetal3 = 5001;
constexpr NSUInteger MTLLanguageVersion3_1 = 196609;
constexpr NSInteger MTLMathFloatingPointFunctionsPrecise = 1;
constexpr NSInteger MTLMathModeSafe = 0;
constexpr NSUInteger MTLPurgeableStateEmpty = 4;
constexpr NSUInteger MTLPurgeableStateNonVolatile = 2;
constexpr NSUInteger MTLResourceStorageModeShared = 0;

}  // namespace k3::metal
