# The sums were made by kpm. Its walk puts a/z.k before a-b.k and a.k, and leaves out the last three files.
the right sum:
  published: &lib
    "lib:1.0.0": {B.k: "b = 1", a/z.k: "z = 1", a-b.k: "ab = 1", a.k: "a = 1", .gitignore: "x", docs/my.target.md: "x", .github/ci: "x"}
  files:
    kcl.mod: &mod "[dependencies]\nlib = '1.0.0'"
    main.k: &main "import lib\nv = lib.v"
    kcl.mod.lock: &right |
      [dependencies.lib]
      name = "lib"
      version = "1.0.0"
      sum = "yBpcXfkTeGnFhUk73FTUvsZ8PNo+caLyDcvdj1Ez4+A="
      reg = "$REG"
      repo = "$REPO/lib"
      oci_tag = "1.0.0"
  output: {v: 1.0.0}
another sum:
  ours: upstream checks no sum
  published: *lib
  files:
    kcl.mod: *mod
    main.k: *main
    kcl.mod.lock: &wrong |
      [dependencies.lib]
      name = "lib"
      version = "1.0.0"
      sum = "b3RoZXI="
      reg = "$REG"
      repo = "$REPO/lib"
      oci_tag = "1.0.0"
  error: "wants lib from oci://$REG/$REPO/lib:1.0.0: its sum is yBpcXfkTeGnFhUk73FTUvsZ8PNo+caLyDcvdj1Ez4+A=, but $DIR/kcl.mod.lock:4 has b3RoZXI="
another sum, of a dependency's dependency:
  ours: upstream checks no sum
  published: {"a:1.0.0": {dependencies: lib = "1.0.0"}, "lib:1.0.0": {}}
  files: {kcl.mod: "[dependencies]\na = '1.0.0'", main.k: *main, kcl.mod.lock: *wrong}
  error: has b3RoZXI=
another sum, in an entry that names no registry:
  ours: upstream checks no sum
  published: *lib
  files: {kcl.mod: *mod, main.k: *main, kcl.mod.lock: "[dependencies.lib]\nversion = '1.0.0'\nsum = 'b3RoZXI='"}
  error: has b3RoZXI=
the publisher's claim does not stand in for the files:
  ours: upstream checks no sum
  published: {"lib:1.0.0": {sum: b3RoZXI=}}
  files: {kcl.mod: *mod, main.k: *main, kcl.mod.lock: *wrong}
  error: has b3RoZXI=
unless it covers files that were not published:
  published: {"lib:1.0.0": {sum: b3RoZXI=, kcl.mod: &filtered "[package]\nname = 'lib'\nversion = '1.0.0'\nexclude = ['docs']"}}
  files: {kcl.mod: *mod, main.k: *main, kcl.mod.lock: *wrong}
  output: {v: 1.0.0}
  warning: "lib from oci://$REG/$REPO/lib:1.0.0 is used unverified: its sum is "
and then it must be the lock's:
  ours: upstream checks no sum
  published: {"lib:1.0.0": {sum: dGhpcmQ=, kcl.mod: *filtered}}
  files: {kcl.mod: *mod, main.k: *main, kcl.mod.lock: *wrong}
  error: has b3RoZXI=

an entry for an older version:
  published: {"lib:1.0.0": {}, "lib:2.0.0": {}}
  files: {kcl.mod: "[dependencies]\nlib = '2.0.0'", main.k: *main, kcl.mod.lock: *wrong}
  output: {v: 2.0.0}
an entry does not hold back the latest version:
  published: {"lib:1.0.0": {}, "lib:2.0.0": {}}
  files: {kcl.mod: "[dependencies]\nlib = { oci = 'oci://$REG/$REPO/lib' }", main.k: *main, kcl.mod.lock: *wrong}
  output: {v: 2.0.0}
an entry for another repository:
  published: {"fork:1.0.0": {}}
  files: {kcl.mod: "[dependencies]\nlib = { oci = 'oci://$REG/$REPO/fork', tag = '1.0.0' }", main.k: *main, kcl.mod.lock: *wrong}
  output: {v: 1.0.0}
a sum that kpm may have kept from another tag:
  published: {"lib:dev2": {kcl.mod: "[package]\nname = 'lib'\nversion = '1.0.0'"}}
  files: &dev2
    kcl.mod: "[dependencies]\nlib = { oci = 'oci://$REG/$REPO/lib', tag = 'dev2' }"
    main.k: *main
    kcl.mod.lock: "[dependencies.lib]\nname = 'lib'\nversion = '1.0.0'\nsum = 'b3RoZXI='\nreg = '$REG'\nrepo = '$REPO/lib'\noci_tag = 'dev2'"
  output: {v: dev2}
  warning: "$DIR/kcl.mod.lock:4 has b3RoZXI=; either the tag has moved"
but not one that this tag claims:
  ours: upstream checks no sum
  published: {"lib:dev2": {sum: b3RoZXI=, kcl.mod: "[package]\nname = 'lib'\nversion = '1.0.0'"}}
  files: *dev2
  error: has b3RoZXI=
the sum of no files:
  published: *lib
  files: {kcl.mod: *mod, main.k: *main, kcl.mod.lock: "[dependencies.lib]\nversion = '1.0.0'\nsum = '47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"}
  output: {v: 1.0.0}
another sum in a dependency's lock:
  published: &inner
    "a:1.0.0": {dependencies: lib = "1.0.0", kcl.mod.lock: *wrong}
    "lib:1.0.0": {B.k: "b = 1", a/z.k: "z = 1", a-b.k: "ab = 1", a.k: "a = 1"}
  source: *main
  dependencies: a = "1.0.0"
  output: {v: 1.0.0}
  warning: "but oci://$REG/$REPO/a:1.0.0/kcl.mod.lock:4 has b3RoZXI="
which the source's lock overrules:
  published: *inner
  files: {kcl.mod: "[dependencies]\na = '1.0.0'", main.k: *main, kcl.mod.lock: *right}
  output: {v: 1.0.0}
the right sum in a dependency's lock:
  published:
    "a:1.0.0": {dependencies: lib = "1.0.0", kcl.mod.lock: *right}
    "lib:1.0.0": {B.k: "b = 1", a/z.k: "z = 1", a-b.k: "ab = 1", a.k: "a = 1"}
  files: {kcl.mod: "[dependencies]\na = '1.0.0'", main.k: *main}
  output: {v: 1.0.0}
a dependency's lock that is broken:
  ours: upstream fails
  published: {"lib:1.0.0": {kcl.mod.lock: "<<<<<<< HEAD"}}
  files: {kcl.mod: *mod, main.k: *main}
  output: {v: 1.0.0}
  warning: "is passed over: oci://$REG/$REPO/lib:1.0.0/kcl.mod.lock:1: "
a folder's sum:
  files:
    kcl.mod: "[dependencies]\nlib = { path = 'l' }"
    main.k: *main
    kcl.mod.lock: "[dependencies.lib]\nname = 'lib'\nversion = '1.0.0'\nsum = 'b3RoZXI='"
    l/kcl.mod: "[package]\nname = 'lib'\nversion = '1.0.0'"
    l/main.k: v = 1
  output: {v: 1}
an entry adds no dependency:
  published: *lib
  files: {kcl.mod: "[package]", main.k: *main, kcl.mod.lock: *wrong}
  error: pkgpath lib not found
an entry that nothing could match:
  files: {kcl.mod: "[package]", main.k: v = 1, kcl.mod.lock: "[dependencies.old]\nname = 'old'\nurl = 'nowhere'"}
  output: {v: 1}
a merge conflict:
  files: {kcl.mod: "[package]", main.k: v = 1, kcl.mod.lock: "[dependencies]\n<<<<<<< HEAD\n"}
  error: "$DIR/kcl.mod.lock:2: "
