version: 1
filesystem_policy:
  read_only: [/usr, /etc]
  read_write: [/tmp]
