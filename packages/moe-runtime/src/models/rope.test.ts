import { expect, test } from "vitest";
import { ropeConfig, ropeFrequencies, ropeMagnitude } from "./rope.ts";

// From `_compute_yarn_parameters` of transformers 5.27.1, run on NumPy's float32 arrays.
test.each([
  [
    { factor: 4, original_max_position_embeddings: 256 },
    [1, 0.3908839, 0.148032, 0.05348708, 0.01788854, 0.005141428, 0.002364354, 0.00108728],
    1.138629436111989,
  ],
  [
    {
      ...{ factor: 8, original_max_position_embeddings: 64, beta_fast: 6, beta_slow: 0.5 },
      ...{ truncate: false, mscale: 1.5, mscale_all_dim: 0.7 },
    },
    [1, 0.4197728, 0.1351913, 0.03556791, 0.00559017, 0.002570714, 0.001182177, 0.0005436398],
    1.1452173535118173,
  ],
])("YaRN with %j has transformers' frequencies and magnitude", (keys, frequencies, magnitude) => {
  const rope = ropeConfig.parse({ rope_type: "yarn", rope_theta: 500, ...keys });
  const ratios = [...ropeFrequencies(rope, 16)].map((frequency, pair) => frequency / frequencies[pair]);
  expect(ratios).toEqual(frequencies.map(() => expect.closeTo(1, 6)));
  expect(ropeMagnitude(rope)).toBeCloseTo(magnitude, 12);
});
