entries of the profile, in their order:
  files: {kcl.mod: "[profile]\nentries = ['b.k', '${KCL_MOD}/a.k']", a.k: a = b + 1, b.k: b = 1, c.k: c = 1}
  output: {a: 2, b: 1}
entries of kcl.yaml replace them:
  files: {kcl.mod: "[profile]\nentries = ['a.k']", kcl.yaml: "kcl_cli_configs: {file: [b.k], files: [./c.k]}", a.k: a = 1, b.k: b = 1, c.k: c = 1}
  output: {b: 1, c: 1}
a file as the source replaces both, and keeps their options:
  files: {kcl.mod: "[profile]\nentries = ['gone.k']\narguments = ['p=1']", kcl.yaml: "kcl_options: [{key: q, value: 2}]", b.k: "v = [option('p'), option('q')]"}
  source: $DIR/b.k
  output: {v: [1, 2]}
a lone file has the kcl.yaml beside it:
  files: {kcl.yaml: "kcl_options: [{key: q, value: 2}]", b.k: v = option('q')}
  source: $DIR/b.k
  output: {v: 2}
a pattern:
  files: {kcl.mod: "[profile]\nentries = ['parts/*.k']", parts/a.k: a = 1, parts/b.k: b = 1, c.k: c = 1}
  output: {a: 1, b: 1}
a dependency's file:
  published: {"my-lib:1.0.0": {run/it.k: "import util\nw = util.w", util/u.k: w = 7}}
  files: {kcl.mod: "[dependencies]\nmy-lib = '1.0.0'\n[profile]\nentries = ['a.k', '${my-lib:KCL_MOD}/run/it.k']", a.k: a = 1}
  output: {a: 1, w: 7}
a file outside a local module:
  files: {m/kcl.mod: "[profile]\nentries = ['../base.k', 'a.k']", m/a.k: a = b, base.k: b = 1}
  source: $DIR/m
  output: {a: 1, b: 1}
a settings file among the entries:
  ours: upstream looks for it in the function's current folder
  files: {kcl.mod: "[profile]\nentries = ['s.yaml']", s.yaml: "kcl_cli_configs: {files: [a.k]}", a.k: a = 1, b.k: b = 1}
  output: {a: 1}
a missing entry:
  files: {kcl.mod: "[profile]\nentries = ['gone.k']"}
  error: "an entry of $DIR/kcl.mod: cannot read gone.k"
an entry may not leave a download:
  ours: upstream reads it
  published: {"m:1": {kcl.mod: "[profile]\nentries = ['$DIR/a.k']"}}
  files: {a.k: a = 1}
  source: oci://$REG/$REPO/m:1
  error: leads out of what was downloaded
nor may a pattern:
  ours: upstream reads it
  published: {"m:1": {kcl.mod: "[profile]\nentries = ['*/../../*.k']"}}
  source: oci://$REG/$REPO/m:1
  error: may start with a dot

the step's arguments over kcl.yaml's over the profile's:
  files:
    kcl.mod: "[profile]\narguments = ['p=mod', 'q=mod', 'r=mod']"
    kcl.yaml: "kcl_options: [{key: q, value: yaml}, {key: r, value: yaml}]"
    main.k: v = [option(k) for k in ['p', 'q', 'r']]
  arguments: [[r, step]]
  output: {v: [mod, yaml, step]}
values of options:
  files:
    kcl.yaml: |
      kcl_options:
        - {key: a, value: {z: 1, b: {q: yes, c: 1.5}}}
        - {key: b, value: [{z: 1, b: 2}]}
        - {key: c}
        - {key: d, value: "12"}
        - {key: e, value: 0x10}
    main.k: v = [[k for k in option('a')], [k for k in option('a').b], option('a').b.q, [k for k in option('b')[0]], option('c'), option('d'), option('e')]
  output: {v: [[z, b], [q, c], "yes", [b, z], <nil>, 12, 16]}
a flag stays on:
  files: {kcl.mod: "[profile]\ndisable_none = true", kcl.yaml: "kcl_cli_configs: {disable_none: false, show_hidden: true}", main.k: "a = None\n_b = 1"}
  output: {_b: 1}
overrides and selectors add up:
  files: {kcl.mod: "[profile]\noverrides = ['a.x=2']\nselectors = ['a']", kcl.yaml: "kcl_cli_configs: {overrides: [a.z=3]}", main.k: "a = {x = 1, z = 1}\nb = 1"}
  output: {x: 2, z: 3}
settings files replace kcl.yaml, and their entries join:
  files:
    m/kcl.yaml: "kcl_options: [{key: p, value: unread}]"
    m/main.k: main = 1
    s/one.yaml: "kcl_cli_configs: {files: [a.k]}"
    s/two.yaml: "{kcl_cli_configs: {files: [b.k]}, kcl_options: [{key: q, value: 2}]}"
    s/a.k: a = option('p', default=0)
    s/b.k: b = option('q')
  source: $DIR/m
  settings: [$DIR/s/one.yaml, $DIR/s/two.yaml]
  output: {a: 0, b: 2}
settings of inline code:
  files: {s.yaml: "{kcl_cli_configs: {package_maps: {lib: $DIR/lib}}, kcl_options: [{key: q, value: 2}]}", lib/kcl.mod: "", lib/x.k: v = 1}
  source: "import lib\nv = lib.v + option('q')"
  settings: [$DIR/s.yaml]
  output: {v: 3}
a missing settings file: {source: v = 1, settings: [$DIR/s.yaml], error: "the settings file $DIR/s.yaml: cannot read"}
a mistake in kcl.yaml:
  files: {kcl.yaml: "kcl_cli_configs:\n  debug: true\n  files: main.k", main.k: v = 1}
  error: "$DIR/kcl.yaml:3: kcl_cli_configs.files must be a list"
