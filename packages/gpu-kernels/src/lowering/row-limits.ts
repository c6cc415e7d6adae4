// Where operations are cut into pieces or change kernels. None of these changes a result's bits.

/** Elements in one dispatch. Kernels count them in 32 bits, and a Mac ends command buffers that take seconds. */
export const PIECE_ELEMENTS: number = 2 ** 28;

/** The delta rule's temporary, small enough to stay in a GPU's cache. */
export const DELTA_SCRATCH_BYTES: number = 32 * 2 ** 20;

/** Attention's temporaries. This also bounds a dispatch, to about 24 GFLOP at K3's shapes. */
export const ATTEND_SCRATCH_BYTES: number = 128 * 2 ** 20;

/** The indexer's ranks. This also bounds a dispatch, to about 34 GFLOP at K3.1's shapes. */
export const CHOOSE_SCRATCH_BYTES: number = 16 * 2 ** 20;

export const MOST_GRID_ROWS: number = 65_535;

/** With fewer of attention's large tiles than this, most of a GPU would have none. */
export const LEAST_LARGE_TILES: number = 64;

/** With fewer of int8's wide tiles than this, so much of a GPU is idle that narrow ones are faster. */
export const LEAST_WIDE_TILES: number = 96;
