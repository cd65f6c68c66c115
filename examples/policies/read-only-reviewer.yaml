# A reviewer that reads the project, and writes only its findings, under /review.
rules:
  - name: credentials
    paths: [".env", ".env.*", "!.env.example", "*.pem", "*.key", ".aws", ".ssh"]
    access: hidden

  - name: findings
    paths: ["/review"]
    access: read-write

  - name: project
    paths: ["*"]
    access: read-only
