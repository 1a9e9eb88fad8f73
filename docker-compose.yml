services:
  kcnrc:
    build: .
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      KCNRC_ADMIN_KEY: ${KCNRC_ADMIN_KEY:-}
      KCNRC_SECRET_KEY: ${KCNRC_SECRET_KEY:-}
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
