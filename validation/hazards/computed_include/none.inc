// No epilogue.
