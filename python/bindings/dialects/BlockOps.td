include "dialect/Block.td"
