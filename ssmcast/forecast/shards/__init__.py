"""Large panels. What all series share is learnt on the first shard, and the rest is done shard by shard."""
