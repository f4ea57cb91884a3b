// Compiled after an exercise's checks: the one symbol of them that the checker looks up.
extern "C" void load_exercise(Exercise& exercise) {
  exercise.reference = taking_a_list("reference", reference);
  exercise.inputs = inputs;
}
