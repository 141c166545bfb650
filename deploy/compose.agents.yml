# Lets replay run agent commands and python checks, which bubblewrap walls in with namespaces of their own.
# The container still has no capabilities, no root and no way to gain either. See docs/reference/operations.md.
services:
  replay: &sandbox
    security_opt:
      - seccomp=./deploy/seccomp.json  # Docker's own profile denies new namespaces and mounts
      - systempaths=unconfined  # the kernel mounts no new /proc while a part of the old one is masked
      - apparmor=unconfined  # Docker's own profile denies every mount; without AppArmor this does nothing
  # Only to regrade runs that have python checks:
  # console: *sandbox
