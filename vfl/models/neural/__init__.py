"""The split network: a layer at each guest, the rest at the host, and differential privacy for every update."""
