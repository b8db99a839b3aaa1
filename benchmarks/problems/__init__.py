"""From unlabelled runs to problems and their fixes."""
