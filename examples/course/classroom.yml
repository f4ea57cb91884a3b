# GitHub Classroom's autograding. `./run handout` puts this in .github/workflows/.
name: Autograding Tests
on: [push, repository_dispatch, workflow_dispatch]
permissions:
  checks: write
  actions: read
  contents: read
jobs:
  run-autograding-tests:
    runs-on: ubuntu-latest
    if: github.actor != 'github-classroom[bot]'
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - name: Grade
        id: course
        run: |
          mkdir -p answers "$RUNNER_TEMP/class"
          cp -R answers "$RUNNER_TEMP/class/me"
          ./run grade "$RUNNER_TEMP/class" --seed "$GITHUB_RUN_NUMBER"
          result=$(jq -c '{version: 1, max_score: (.tests | length),
            status: (if all(.tests[]; .status == "passed") then "pass" else "fail" end),
            tests: [.tests[] | {name, score, message: .output,
              status: (if .status == "passed" then "pass" else "fail" end)}]}' \
            "$RUNNER_TEMP/class/grades-results/me/results.json" | base64 -w 0)
          echo "result=$result" >>"$GITHUB_OUTPUT"
      - name: Autograding Reporter
        uses: classroom-resources/autograding-grading-reporter@v1
        env:
          COURSE_RESULTS: ${{ steps.course.outputs.result }}
        with:
          runners: course
