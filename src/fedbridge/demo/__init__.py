"""A whole consortium on one machine or cluster, made of the same services as a real one."""
