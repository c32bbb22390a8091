"""`fcgen summary`: a network's layers, shapes, parameters and multiply-adds."""
