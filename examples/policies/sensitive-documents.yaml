# An agent that reads /documents, writes to /output and keeps a journal that it cannot rewrite.
quota:
  bytes: 5GiB
  inodes: 100000
  file_bytes: 500MiB

# Log each read, not just each open.
audit: strict

rules:
  - name: personnel
    paths: ["/documents/hr", "/documents/**/*[Pp][Aa][Yy][Rr][Oo][Ll][Ll]*"]
    access: hidden

  - name: originals
    paths: ["/documents"]
    access: read-only

  - name: journal
    paths: ["/journal.log"]
    access: append-only

  - name: output
    paths: ["/output"]
    access: read-write

  - name: everything-else
    paths: ["*"]
    access: deny
