# deploy/release.sh sets the variables. Paths start at the repository's root.
name: tandem
version: ${VERSION}
version_schema: none
arch: ${ARCH}
maintainer: ${MAINTAINER}
section: net
description: |
  API gateway and reverse proxy for slow and fragile services
  Tandem holds a request that waits on its upstream without a thread.
depends: [procps] # for the unit's kill
recommends: [ca-certificates]
umask: 0o022
contents:
  - {src: "${BINARY}", dst: /usr/bin/gateway, expand: true, file_info: {mode: 0o755}}
  - {src: deploy/gateway.yaml, dst: /etc/tandem/gateway.yaml, type: config|noreplace}
  - {src: deploy/tandem.service, dst: /usr/lib/systemd/system/tandem.service}
  - {src: docs, dst: /usr/share/doc/tandem, type: tree}
scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
