"""The remote compiler: `client` asks `server`, whose `pool` of processes each run `handler`."""
