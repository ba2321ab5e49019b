# The defaults of every task. docs/configuration.md explains each key.
defaults:
  - _self_
  - task: poems
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: eval
label: null # your name for a new group; null: how it differs from the defaults
runs_dir: runs
output_dir: ${runs_dir}/${name}
data_dir: ${oc.env:RECEIPTS_DATA,null} # null: the user's cache

study:
  metric: null # the run's one question; null: the one stored with the run, else the task's
  stop_early: false # stop paying for a group once it is settled as worse than another
  margin: null # a smaller difference does not matter, so a pair within it is a tie; 0.1 is 10 points

cap: 8 # dollars for the whole run folder: all groups, sittings and processes
monthly_cap: ${oc.env:RECEIPTS_MONTHLY_CAP,null} # dollars for this calendar month, over every run in runs_dir
concurrency: 8
redo_failed: false
keep_going: false # go on paying even if a model's first samples all have unusable replies
retry:
  times: 2
  waits: [5, 15]
  rate_limit_wait: 300 # seconds of unbroken rate limiting before the run stops
timeout: # seconds
  connect: 30
  stall: 600 # with no new text, keep-alives or not; some models reason in silence
  total: 1800

tracking:
  enabled: true
  uri: ${oc.env:MLFLOW_TRACKING_URI,null} # null: SQLite in runs_dir
  traces: 20 # samples traced in each group, failures first; `receipts sync --all` does the rest

show_samples: 0 # samples to print after the tables

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${runs_dir}/.hydra
    subdir: ${hydra.job.num}
