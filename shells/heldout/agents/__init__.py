"""What is measured: a function, a program, a model, or answers that are known already."""
