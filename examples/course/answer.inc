// Compiled after an answer: the one symbol of it that the checker looks up.
extern "C" void load_exercise(Exercise& exercise) {
  exercise.forward = taking_a_list("forward", forward);
  exercise.backward = taking_a_list("backward", backward);
}
