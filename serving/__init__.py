"""Serving: clients, the embedded server and TF Serving's configuration. Nothing here needs model code.

- `client.connect(url)`: a model behind a server, by REST or gRPC.
- `local.ExportedModel(model_base)`: an export in this process.
- `embedded.running_server(model_base)`: a context manager that serves on a free loopback port and yields
  the URL.
"""
