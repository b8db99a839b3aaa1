"""The files in which coding agents keep their sessions."""
