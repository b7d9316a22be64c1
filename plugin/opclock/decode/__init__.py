"""JSON, CSV, printed tables and protobuf, whatever produced them."""
