"""The rules that compare a live installation with what it would become."""
