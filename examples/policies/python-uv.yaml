# Python with uv or venv. A virtual environment links to an interpreter outside the workspace.
quota:
  bytes: 20GiB
  inodes: 2000000

symlinks:
  allow_targets:
    - "/usr/bin/python3*"
    - "/usr/local/bin/python3*"
    - "/usr/local/bin/python"
    - "/root/.local/share/uv/python/*/bin/python3*"
    - "/home/*/.local/share/uv/python/*/bin/python3*"

rules:
  # Packages ship files such as cacert.pem, and break without them.
  - name: environment
    paths: [".venv/", "site-packages/", "**/.cache/uv/"]
    access: read-write

  - name: credentials
    paths: [".env", ".env.*", "!.env.example", ".pypirc", ".netrc", "*.pem"]
    access: hidden
