name: forkspec
description: Runs a forkspec suite, whole or in shards, and reports on it in the job's summary.

inputs:
  command:
    description: "`test`; or, around sharded tests, `plan` before and `merge` after."
    default: test
  project:
    description: The project's root, from the workspace.
    default: .
  args:
    description: More flags for `forkspec test`, quoted as in a shell.
    default: ""
  shard:
    description: The shard to run, such as 2/4.
    default: ""
  history:
    description: For a shard, the output of that name of `plan`.
    default: ""
  name:
    description: Keeps the caches and artifacts of a repository's suites apart.
    default: suite
  binary:
    description: The forkspec to run. By default it is built from this action's source, and cached.
    default: ""
  cache-images:
    description: Whether GitHub caches the toolbox and the layers. Turn it off where the runner's disk lasts.
    default: "true"

outputs:
  history:
    description: Names the stored index, times and bases that every shard must start from.
    value: ${{ steps.history.outputs.cache-matched-key || 'none' }}
  reports:
    description: The folder with run.json, junit.xml and timeline.html, after `merge` or an unsharded `test`.
    value: ${{ steps.prepare.outputs.work }}/reports

runs:
  using: composite
  steps:
    - id: prepare
      name: Prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/github/prepare"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_HISTORY: ${{ inputs.history }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_BINARY: ${{ inputs.binary }}

    - id: binary
      if: inputs.binary == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.binary }}
        key: ${{ steps.prepare.outputs.binary-key }}
    - id: build
      name: Build forkspec
      if: inputs.binary == '' && steps.binary.outputs.cache-hit != 'true'
      shell: bash
      # Not in the workspace, where a Rust project's own toolchain and settings would apply.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path crates/forkspec --root "$WORK" --target-dir "$WORK/target" --force
      env:
        WORK: ${{ steps.prepare.outputs.work }}
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.binary }}
        key: ${{ steps.binary.outputs.cache-primary-key }}

    # A shard takes the very entry that `plan` found, since another run may save a newer one.
    - id: history
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.work }}/history
        key: ${{ steps.prepare.outputs.history-key }}
        lookup-only: ${{ inputs.command == 'plan' }}

    - id: images
      if: inputs.command == 'test' && inputs.cache-images == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.work }}/images.tar
        key: ${{ steps.prepare.outputs.images-key }}-${{ hashFiles('**/*Dockerfile*', '**/*.lock', '**/*-lock.*', '**/go.sum', '**/requirements*.txt') }}
        restore-keys: ${{ steps.prepare.outputs.images-prefix }}
    - name: Unpack the toolbox and the layers
      if: steps.images.outputs.cache-matched-key != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/github/images" unpack'
      env:
        WORK: ${{ steps.prepare.outputs.work }}

    - if: inputs.command == 'merge'
      uses: actions/download-artifact@v8
      with:
        pattern: forkspec-${{ inputs.name }}.shard-*
        merge-multiple: true
        path: ${{ steps.prepare.outputs.work }}/shards

    - id: run
      name: Run forkspec
      if: inputs.command != 'plan'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/github/run"'
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        BINARY: ${{ steps.prepare.outputs.binary }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ARGS: ${{ inputs.args }}

    - if: ${{ !cancelled() && steps.run.outputs.artifact != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: forkspec-${{ inputs.name }}.${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.path }}
        overwrite: true

    # A pull request saves none, so that it goes on finding its base branch's latest.
    - if: ${{ !cancelled() && steps.run.outputs.history == 'true' && !startsWith(github.event_name, 'pull_request') }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.work }}/history
        key: ${{ steps.prepare.outputs.history-prefix }}${{ github.run_id }}-${{ github.run_attempt }}

    - id: pack
      name: Pack the toolbox and the layers
      if: ${{ !cancelled() && steps.run.outputs.images == 'true' && inputs.cache-images == 'true' && steps.images.outputs.cache-hit != 'true' }}
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/github/images" pack'
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        BINARY: ${{ steps.prepare.outputs.binary }}
    - if: ${{ !cancelled() && steps.pack.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.work }}/images.tar
        key: ${{ steps.images.outputs.cache-primary-key }}
