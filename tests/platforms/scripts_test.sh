#!/usr/bin/env bash
# Uses each of the course's commands once. check.sh runs this without GNU's tools.
# shellcheck source=tests/course/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../course/support.sh"

run 0 lesson && has said ' 1  Tensors'
run 1 exercise matmul && has said 'dx: it is still a todo()'
run 0 exercise && has said 'unwritten      matmul' && has said 'Next: ./run exercise split_heads'
run 0 stage 9 --solution && has said 'with 3 of 3 checks'

mkdir -p 'class/a "b"/answers'
version_of matmul solved | learners_part | iconv -f UTF-8 -t UTF-16 >'class/a "b"/answers/MatMul.cpp'
{ printf '\357\273\277' && awk '{ print $0 "\r" }' "$(reference_for 2)"; } >'class/a "b"/02_broadcasting.hpp'
run 0 grade class --seed 1 --only matmul,stage2 --unconfined
has class/grades.csv '"a ""b""","matmul",passed,1,1,"answers/MatMul.cpp"'
has class/grades.csv '"a ""b""","stage2",passed,1,'

run 0 handout unit --solved 1
lacks unit/examples/exercises SOLUTION && lacks unit/nn along_x_hat
[[ $(ls unit/examples/track/solution) == 01_views.hpp && ! -e unit/tests/course ]] || fail "it leaks"
unset CLEARHEAD_BUILD CLEARHEAD_BUILT
root=$PWD/unit run 1 stage 2 && has said 'expand is still a todo()'
