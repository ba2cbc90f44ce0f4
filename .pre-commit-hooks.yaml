- id: lane-guard-check
  name: lane-guard check
  description: Report everything that is wrong with a lane-guard policy
  entry: lane-guard check
  language: rust
  files: \.lg$

- id: lane-guard-fmt
  name: lane-guard fmt
  description: Lay lane-guard policies out in the standard way
  entry: lane-guard fmt
  language: rust
  files: \.lg$
