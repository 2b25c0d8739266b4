every spelling:
  published: {"a:1.0.0": {}, "b-c:2.0.0": {}, "d:3.0.0": {}, "e:4.0.0": {}, "f:0.9.0": {}, "f:0.10.0": {}, "g:5.0.0": {}}
  files: {h/kcl.mod: "[package]\nname = 'h'", h/main.k: v = 'here'}
  dependencies: |
    a = "1.0.0"
    b-c = { oci = "oci://$REG/$REPO/b-c", tag = "2.0.0" }
    alias = { package = "d", version = "3.0.0" }
    e = { repo = "$REPO/e", tag = "4.0.0" }
    f = { oci = "oci://$REG/$REPO/f" }
    g = { oci = "oci://$REG/$REPO/g", tag = "5.0.0", version = "5.0.0" }
    h = { path = "$DIR/h" }
  source: "import a\nimport b_c\nimport alias\nimport e\nimport f\nimport g\nimport h\nv = [a.v, b_c.v, alias.v, e.v, f.v, g.v, h.v]"
  output: {v: [1.0.0, 2.0.0, 3.0.0, 4.0.0, 0.10.0, 5.0.0, here]}
those of dependencies:
  published: {"a:1.0.0": {dependencies: b = "1.0.0", main.k: "import b\nv = b.v"}, "b:1.0.0": {dependencies: c = "2.0.0", main.k: "import c\nv = c.v"}, "c:2.0.0": {}}
  dependencies: a = "1.0.0"
  source: "import a\nv = a.v"
  output: {v: 2.0.0}
a folder within a download:
  published: {"a:1.0.0": {dependencies: "b = { path = 'libs/b' }", main.k: "import b\nv = b.v", libs/b/kcl.mod: "[package]", libs/b/b.k: v = 1}}
  dependencies: a = "1.0.0"
  source: "import a\nv = a.v"
  output: {v: 1}
a folder outside a download:
  ours: upstream reads it
  published: {"a:1.0.0": {dependencies: "b = { path = '$DIR' }"}}
  files: {kcl.mod: "[package]"}
  dependencies: a = "1.0.0"
  source: v = 1
  error: "/a:1.0.0/kcl.mod:5 wants b from $DIR: $DIR leads out of what was downloaded"
a local repository, named by a download:
  published: {"a:1.0.0": {dependencies: "b = { git = 'file://$DIR', tag = 'v1' }"}}
  dependencies: a = "1.0.0"
  source: v = 1
  error: a repository on this machine may not be named here

one met before the root's own takes its place:
  published: {"a:1.0.0": {dependencies: c = "0.1.0"}, "c:0.1.0": {}, "c:0.3.0": {}}
  files: {kcl.mod: "[dependencies]\nc = '0.3.0'\na = '1.0.0'", main.k: "import c\nv = c.v"}
  output: {v: 0.1.0}
the last in the order of names wins:
  published: {"a:1.0.0": {dependencies: c = "0.3.0"}, "z:1.0.0": {dependencies: c = "0.1.0"}, "c:0.1.0": {}, "c:0.2.0": {}, "c:0.3.0": {}}
  files: {kcl.mod: "[dependencies]\nz = '1.0.0'\nc = '0.2.0'\na = '1.0.0'", main.k: "import c\nv = c.v"}
  output: {v: 0.1.0}
one met again brings its own again:
  published:
    "a:1.0.0": {dependencies: c = "0.1.0"}
    "b:1.0.0": {dependencies: c = "0.2.0"}
    "z:1.0.0": {dependencies: a = "1.0.0"}
    "c:0.1.0": {}
    "c:0.2.0": {}
  files: {kcl.mod: "[dependencies]\na = '1.0.0'\nb = '1.0.0'\nz = '1.0.0'", main.k: "import c\nv = c.v"}
  output: {v: 0.1.0}
kcl.mod wins over the step:
  published: {"c:0.1.0": {}, "c:0.2.0": {}, "d:1.0.0": {}}
  files: {kcl.mod: "[dependencies]\nc = '0.1.0'", main.k: "import c\nimport d\nv = [c.v, d.v]"}
  dependencies: "c = '0.2.0'\nd = '1.0.0'"
  output: {v: [0.1.0, 1.0.0]}
an older version of itself is no circle:
  published: {"a:2.0.0": {dependencies: b = "1.0.0"}, "b:1.0.0": {dependencies: a = "1.0.0"}, "a:1.0.0": {}}
  dependencies: a = "2.0.0"
  source: "import a\nv = a.v"
  output: {v: 1.0.0}
a circle:
  ours: upstream never ends
  published: {"a:1.0.0": {dependencies: b = "1.0.0"}, "b:1.0.0": {dependencies: a = "1.0.0"}}
  dependencies: a = "1.0.0"
  source: v = 1
  error: "in a circle: a -> b -> a"
two spellings of one name:
  published: {"a-b:1.0.0": {}, "a_b:1.0.0": {}}
  dependencies: "a-b = '1.0.0'\na_b = '1.0.0'"
  source: v = 1
  error: are both imported as a_b

vendored, at any depth:
  files:
    kcl.mod: "[dependencies]\na = '1.0.0'"
    kcl.mod.lock: |
      [dependencies]
      a = { name = "a", version = "1.0.0", reg = "$REG", repo = "$REPO/a", oci_tag = "1.0.0" }
      c = { name = "c", version = "0.2.0", reg = "$REG", repo = "$REPO/c", oci_tag = "0.2.0" }
    main.k: "import a\nv = a.v"
    vendor/a_1.0.0/kcl.mod: "[dependencies]\nc = '0.1.0'"
    vendor/a_1.0.0/main.k: "import c\nv = c.v"
    vendor/c_0.2.0/kcl.mod: "[package]"
    vendor/c_0.2.0/main.k: v = 'vendored'
  vendor: true
  output: {v: vendored}
vendored, but not asked for:
  published: {"a:1.0.0": {}}
  files: {kcl.mod: "[dependencies]\na = '1.0.0'", main.k: "import a\nv = a.v", vendor/a_1.0.0/kcl.mod: "", vendor/a_1.0.0/main.k: v = 0}
  output: {v: 1.0.0}

a missing one names who wanted it:
  published: {"a:1.0.0": {dependencies: b = "9.0.0"}}
  dependencies: a = "1.0.0"
  source: v = 1
  error: "oci://$REG/$REPO/a:1.0.0/kcl.mod:5 wants b from oci://$REG/$REPO/b:9.0.0: "
another version than was asked for:
  published: {"a:1.0.0": {}}
  dependencies: a = { oci = "oci://$REG/$REPO/a", tag = "1.0.0", version = "2.0.0" }
  source: v = 1
  error: its a has version 1.0.0, not 2.0.0
YAML in place of TOML: {source: v = 1, dependencies: "\nk8s: '1.31'", error: "dependencies:2: "}
a version with no quotes: {source: v = 1, dependencies: k8s = 1.31, error: "dependencies:1: k8s must be a version in quotes"}
a tag with no quotes:
  ours: upstream takes the latest version
  source: v = 1
  dependencies: a = { oci = "oci://$REG/a", tag = 1.2 }
  error: tag must be a string
a tag and a branch:
  files: {kcl.mod: "[dependencies]\n\na = { git = 'http://me:hunter2@$REG/r', tag = 'v1', branch = 'main' }"}
  error: "$DIR/kcl.mod:3: dependency a: it may have only one of"
a broken line is not quoted: {source: v = 1, dependencies: "a = { git = 'http://me:hunter2@$REG/r", error: "dependencies:1: "}
