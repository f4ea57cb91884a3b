# GitHub Classroom's autograding. `./run handout` puts this in .github/workflows/.
# Only answers/ comes from the student's repository. The grader comes from the teacher's.
name: Autograding Tests
on: [push, repository_dispatch, workflow_dispatch]
permissions:
  checks: write
  actions: read
  contents: read
env:
  COURSE: '' # the teacher's repository, as OWNER/NAME
jobs:
  run-autograding-tests:
    runs-on: ubuntu-latest
    if: github.actor != 'github-classroom[bot]'
    timeout-minutes: 40
    steps:
      - name: Check that the teacher's repository is named
        run: |
          test -n "$COURSE" || { echo "::error::Set COURSE in this workflow, or use ./run handout --classroom" && exit 1; }
      - name: Check out the grader
        uses: actions/checkout@v4
        with:
          repository: ${{ env.COURSE }}
          token: ${{ secrets.COURSE_TOKEN || github.token }}
          path: course
          persist-credentials: false
      - name: Check out the answers
        uses: actions/checkout@v4
        with:
          path: student
          persist-credentials: false
      - name: Grade
        id: course
        run: |
          mkdir -p "$RUNNER_TEMP/class/me"
          if [ -d student/answers ]; then mv student/answers "$RUNNER_TEMP/class/me/"; fi
          sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0 # Ubuntu forbids sandboxes by default
          course/run grade "$RUNNER_TEMP/class" --seed "$GITHUB_RUN_NUMBER"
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
