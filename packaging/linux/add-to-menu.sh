#!/bin/sh
# Puts FeatInt in this user's menu, and lets a double-click open .featint projects. Run it again after moving the folder.
set -eu
here=$(dirname "$(readlink -f "$0")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
icons=$data/icons/hicolor/scalable/apps

mkdir -p "$data/applications" "$data/mime/packages" "$icons"
ln -sf "$here/featint.desktop" "$data/applications/"
install -m 644 "$here/featint.svg" "$icons/"
cat >"$data/mime/packages/featint.xml" <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-featint">
    <comment>FeatInt project</comment>
    <icon name="featint"/>
    <glob pattern="*.featint"/>
  </mime-type>
</mime-info>
END
if command -v update-mime-database >/dev/null; then update-mime-database "$data/mime"; fi
if command -v update-desktop-database >/dev/null; then update-desktop-database "$data/applications"; fi
echo "FeatInt is now in your menu."
