packages:
  - packages/*
  - examples/*
  - tools/release
engineStrict: true
onlyBuiltDependencies:
  - esbuild
# An optional speed-up inside BullMQ, which works without it.
ignoredBuiltDependencies:
  - msgpackr-extract
