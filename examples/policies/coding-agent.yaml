# An agent that edits, builds and commits. It cannot see credentials, or plant what would later run on the host.
quota:
  bytes: 10GiB
  inodes: 1000000
  file_bytes: 2GiB

rules:
  # Packages ship files such as cacert.pem, and break without them.
  - name: dependencies
    paths: ["node_modules/", "site-packages/"]
    access: read-write

  - name: credentials
    paths:
      - ".env"
      - ".env.*"
      - "!.env.example"
      - "!.env.sample"
      - "!.env.template"
      - "*.pem"
      - "*.key"
      - "*.p12"
      - "id_rsa"
      - "id_ecdsa"
      - "id_ed25519"
      - ".netrc"
      - ".git-credentials"
      - ".aws"
      - ".ssh"
    access: hidden

  # `git init` writes the samples, which git never runs. Settings in .git/config can run commands too, but git
  # must be able to write that file: review it before you use git on the result.
  - name: git-hooks
    paths: ["**/.git/hooks/*", "!*.sample"]
    access: read-only

  - name: ci
    paths: ["/.github/workflows", "/.gitlab-ci.yml"]
    access: read-only
