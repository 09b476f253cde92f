"""How true values became records, and the one likelihood that follows from it."""
