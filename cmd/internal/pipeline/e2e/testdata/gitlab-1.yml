# Written by `stackrun ci generate gitlab`. Use it as .gitlab-ci.yml, or include it there.
#
# A merge request is planned. A push to main applies what has changed since
# the last run that succeeded, so THE FIRST RUN APPLIES EVERY UNIT. Add a pipeline
# schedule for main to look for drift.

include:
  - local: "/ci/setup.yml"

.stackrun-job:
  extends: .stackrun-setup
  variables:
    GIT_DEPTH: "0"
    TF_PLUGIN_CACHE_DIR: $CI_PROJECT_DIR/.stackrun-ci/providers
  cache:
    key: stackrun-providers
    paths: [.stackrun-ci/providers]

.stackrun-on-push:
  rules:
    - if: $CI_COMMIT_BRANCH == "main" && ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web")

stackrun-plan:
  extends: .stackrun-job
  stage: test
  rules:
    # A plan runs the merge request's code with credentials, so forks get none.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  interruptible: true
  variables:
    STACKRUN_CI_JOB: plan
  script:
    - mkdir -p .stackrun-ci/providers .stackrun-ci/reports && echo '*' >.stackrun-ci/.gitignore
    - |-
      stackrun -C 'my infra' ci select gitlab --max-jobs 400 --name stackrun --setup ci/setup.yml --check
    - |-
      exec stackrun -C 'my infra' plan --changed-since "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}" \
        --report "$CI_PROJECT_DIR/.stackrun-ci/reports/plan.md" --report "$CI_PROJECT_DIR/.stackrun-ci/reports/plan.json" -- -lock=false
  artifacts:
    when: always
    expose_as: stackrun plan
    paths: [.stackrun-ci/reports/]

stackrun-select:
  extends: [.stackrun-job, .stackrun-on-push]
  stage: build
  cache: []
  variables:
    STACKRUN_CI_JOB: select
  script:
    - mkdir -p .stackrun-ci/providers .stackrun-ci/reports && echo '*' >.stackrun-ci/.gitignore
    - |-
      exec stackrun -C 'my infra' ci select gitlab --max-jobs 400 --name stackrun --setup ci/setup.yml >.stackrun-ci/child.yml
  artifacts:
    paths: [.stackrun-ci/child.yml]

# The resource group allows one apply at a time. The environment's deployments
# are the record of which commits were applied.
stackrun-apply:
  extends: .stackrun-on-push
  stage: deploy
  resource_group: "stackrun"
  environment:
    name: "stackrun"
  trigger:
    include:
      - artifact: .stackrun-ci/child.yml
        job: stackrun-select
    strategy: depend

stackrun-drift:
  extends: .stackrun-job
  stage: test
  rules:
    - if: $CI_COMMIT_BRANCH == "main" && $CI_PIPELINE_SOURCE == "schedule"
  variables:
    STACKRUN_CI_JOB: drift
  script:
    - mkdir -p .stackrun-ci/providers .stackrun-ci/reports && echo '*' >.stackrun-ci/.gitignore
    - |-
      exec stackrun -C 'my infra' drift --all --detailed-exitcode \
        --report "$CI_PROJECT_DIR/.stackrun-ci/reports/drift.md" --report "$CI_PROJECT_DIR/.stackrun-ci/reports/drift.json" -- -lock=false
  artifacts:
    when: always
    paths: [.stackrun-ci/reports/]
