"""The engine pool on a Ray cluster.

`pool` picks one of the `cluster`'s nodes for each search. The search goes over a `connection` to
the Ray `driver`, a child process, which calls the `actor` on that node.
"""
