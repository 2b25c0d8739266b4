inline code: {source: v = 1, output: {v: 1}}
code that starts as a path: {source: "// note\nv = 1", error: 'its comments start with "#"'}
a missing file: {source: $DIR/absent.k, error: "cannot read $DIR/absent.k"}
a folder runs its own files, but no tests:
  files: {a.k: a = 1, b.k: b = a + 1, a_test.k: t = 1, sub/c.k: c = 1}
  output: {a: 1, b: 2}
a lone file imports its neighbours:
  files: {main.k: "import lib\nimport .near\nv = lib.v + near.v", lib/x.k: "import ..far\nv = far.v", far.k: v = 1, near.k: v = 2}
  source: $DIR/main.k
  output: {v: 3}
a file deep in a module imports from its root:
  files: {kcl.mod: "[package]", lib/x.k: v = 1, app/one/main.k: "import lib\nv = lib.v"}
  source: $DIR/app/one/main.k
  output: {v: 1}

a tag after a colon and a port:
  ours: upstream splits at the port's colon
  published: {"m:0.1.0": {}, "m:0.2.0": {}}
  source: "oci://$REG/$REPO/m:0.1.0\n"
  output: {v: 0.1.0}
a tag as an option:
  ours: upstream splits at the port's colon
  published: {"m:0.1.0": {}, "m:0.2.0": {}}
  source: oci://$REG/$REPO/m?tag=0.1.0
  output: {v: 0.1.0}
the latest version:
  ours: upstream splits at the port's colon, and fails on a tag that is no version
  published: {"m:0.9.0": {}, "m:0.10.0": {}, "m:latest": {}, "m:sha256-ab.sig": {}}
  source: oci://$REG/$REPO/m
  output: {v: 0.10.0}
no version at all: {published: {"m:latest": {}}, source: oci://$REG/$REPO/m, error: none of its tags is a version}
a module within an artifact:
  ours: upstream splits at the port's colon
  published: {"m:1": {in/kcl.mod: "[package]\nname = 'inner'\nversion = '0.0.1'", in/main.k: v = 'inner'}}
  source: oci://$REG/$REPO/m?tag=1&mod=inner:0.0.1
  output: {v: inner}
an absent tag: {published: {"m:1": {}}, source: "oci://$REG/$REPO/m:2", error: "$REPO/m:2 does not exist"}
an error in a module names the module:
  published: {"m:1": {main.k: "a = 1\nb = c"}}
  source: oci://$REG/$REPO/m:1
  error: oci://$REG/$REPO/m:1/main.k:2

two tags: {source: "oci://$REG/m:1?tag=2", error: it has two tags}
no repository: {source: oci://$REG, error: oci://HOST/REPOSITORY}
an unknown option of a registry: {source: "oci://$REG/m?token=hunter2", error: the option "token" is not supported}
a password in a registry's address: {source: "oci://me:hunter2@$REG/m", error: give them in `credentials`}
a password in a broken URL: {source: "https://me:hunter2/@$REG/a.k", error: it is not a URL}
a page: {source: "http://$REG/owner/repository", error: "for a repository start with git::"}
a folder of a plain file: {source: "http://$REG/a.k//sub", error: only an archive has a //subdir}
an archive that we cannot open: {source: "http://$REG/a.tar.xz", error: tar.xz is not supported}
a file of checksums: {source: "http://$REG/a.k?checksum=file:./sums", error: "file: is not supported"}
a key in a URL: {source: "git::ssh://$REG/r?sshkey=hunter2", error: the option "sshkey" is not supported}
a ref like an option: {source: "git::http://$REG/r?ref=--help", error: its ref is not the name of}
another protocol: {source: "git::ftp://$REG/r", error: "starts with https://"}
