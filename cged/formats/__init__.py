"""Reading and writing each file format. `cged.outputs` chooses among the writers."""
