#!/bin/sh
# Apache's Maven artifacts come without a start script. The GUI's look and feel needs the opened packages.
exec java ${HEAP:--Xmx1g} \
  --add-opens java.desktop/sun.awt=ALL-UNNAMED --add-opens java.desktop/sun.swing=ALL-UNNAMED \
  --add-opens java.desktop/javax.swing.text.html=ALL-UNNAMED --add-opens java.desktop/java.awt=ALL-UNNAMED \
  --add-opens java.desktop/java.awt.font=ALL-UNNAMED \
  $JVM_ARGS -jar "$(dirname "$0")/ApacheJMeter.jar" "$@"
