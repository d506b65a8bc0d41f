"""The pose task says which way each tracked head is turned."""
