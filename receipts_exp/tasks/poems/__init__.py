"""The Receipts eval: a Poem made only of things that two people said to each other."""
