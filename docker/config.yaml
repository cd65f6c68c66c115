# The server's configuration in compose.yaml. Only the other services can reach this port.
metrics: {listen: "0.0.0.0:9469"}
docker: {socket: /run/docker/plugins/wardfs.sock}
