# Real source code, much of it about logins, tokens and addresses.
standard library: [email, http, urllib, logging, ftplib.py, imaplib.py, smtplib.py, netrc.py, ssl.py, tokenize.py]
# Handrail depends on all of these.
packages:
  - aiohttp
  - fastapi/security
  - httpx2/_auth.py
  - httpx2/_client.py
  - httpx2/_models.py
  - jinja2
  - mcp/client
  - redis/auth
  - redis/connection.py
  - starlette
  - yaml
