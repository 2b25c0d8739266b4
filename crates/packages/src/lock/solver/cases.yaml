# `lock` has each entry and what it wants; each has a package of its name, unless `packages` says otherwise.
# Every repository has the tags v1, v1.0.0, v1.2.0, v1.10.0, v2.0.0, v2.1.0, v2.2, v3.0.0-rc.1 and latest.
# `#a` is a digest that can be had, as is `#b`; `#d` is not.
the highest full version is installed:
  lock: {a:v1.0.0: {x: ">=v1"}}
  moves: [x:v2.1.0]
versions are compared as numbers:
  lock: {a:v1.0.0: {x: "<2"}}
  moves: [x:v1.10.0]
a prerelease must be asked for:
  lock: {a:v1.0.0: {x: ">=v2.0.0-0"}}
  moves: [x:v3.0.0-rc.1]
all who want it are suited:
  lock: {a:v1.0.0: {x: ">=1"}, b:v1.0.0: {x: "<1.5"}}
  moves: [x:v1.2.0]
all that is missing comes at once:
  lock: {a:v1.0.0: {x: "1.0.0", z: "#a"}}
  moves: [x:v1.0.0, "z@#a"]
a conflict names both sides and stops nothing else:
  lock: {a:v1.0.0: {x: ">=2", z: "*"}, b:v1.0.0: {x: "<2"}}
  moves: [z:v2.1.0]
  problems: {x: "no version suits all: a wants >=2, b wants <2"}
a digest and a range conflict:
  lock: {a:v1.0.0: {x: "#a"}, b:v1.0.0: {x: "<2"}}
  problems: {x: "no version suits all"}
two digests conflict:
  lock: {a:v1.0.0: {x: "#a"}, b:v1.0.0: {x: "#b"}}
  problems: {x: "no version suits all"}
an unsatisfiable want is set aside:
  lock: {a:v1.0.0: {x: ">=9"}, b:v1.0.0: {x: "<2"}}
  moves: [x:v1.10.0]
  problems: {x: "a wants >=9, which no tag fits"}
a digest that is not there is set aside:
  lock: {a:v1.0.0: {x: "#d"}, b:v1.0.0: {x: "<2"}}
  moves: [x:v1.10.0]
  problems: {x: "which cannot be had: unknown"}
malformed wants are their author's problem:
  lock: {a:v1.0.0: {x: "newest"}, b:v1.0.0: {x: "sha256:12"}, c:v1.0.0: {x: "<2"}, d:v1.0.0: {X!: "1"}, e:v1.0.0: {x: ""}}
  moves: [x:v1.10.0]
  problems: {a: not a version constraint, b: not a digest, d: repository, e: not a version constraint}
a cycle is its members' problem:
  lock: {a:v1.0.0: {b: "*", z: "*"}, b:v1.0.0: {a: "*"}, c:v1.0.0: {a: "*", x: "*"}, d:v1.0.0: {d: "*"}}
  moves: [x:v2.1.0]
  problems: {a: r.io/a -> r.io/b -> r.io/a, b: r.io/b -> r.io/a -> r.io/b, d: "cycle: r.io/d -> r.io/d"}
a package that is being pulled is awaited, under any name:
  lock: {a:v1.0.0: {x: "*"}}
  packages: {mine: x:v1.0.0}
a name that is taken is not used:
  lock: {a:v1.0.0: {x: "*"}}
  packages: {x: other:v1.0.0}
  problems: {x: "its name is taken: Provider x is r.io/other:v1.0.0"}
an entry that is on its way out installs nothing:
  lock: {a:v1.0.0: {x: "*"}}
  packages: {a: a:v2.0.0}
without the gate nothing is moved:
  lock: {a:v1.0.0: {x: ">=2"}, b:v1.0.0: {x: ">=1"}, x:v1.0.0: {}}
  problems: {x: "a wants >=2, b wants >=1; edit Provider x"}
an upgrade is the smallest that fits:
  gates: up
  lock: {a:v1.0.0: {x: ">1.0.0"}, x:v1.0.0: {}}
  moves: [x:v1.2.0]
an upgrade under way is awaited:
  gates: up
  lock: {a:v1.0.0: {x: ">=2"}, x:v1.0.0: {}}
  packages: {x: x:v2.1.0}
an upgrade breaks nobody:
  gates: down
  lock: {a:v1.0.0: {x: ">=2"}, b:v1.0.0: {x: "<2"}, x:v1.0.0: {}}
  problems: {x: "no version suits all"}
a bad digest holds up no upgrade:
  gates: up
  lock: {a:v1.0.0: {x: ">=2"}, b:v1.0.0: {x: "#d"}, x:v1.0.0: {}}
  moves: [x:v2.0.0]
  problems: {x: "b wants sha256:d"}
a package moves to a digest:
  gates: up
  lock: {a:v1.0.0: {x: "#b"}, "x@#a": {}}
  moves: ["x@#b"]
a downgrade needs its gate:
  gates: up
  lock: {a:v1.0.0: {x: "<2"}, x:v2.1.0: {}}
  problems: {x: dependency downgrades are off}
a downgrade is the smallest that fits:
  gates: down
  lock: {a:v1.0.0: {x: "<2"}, x:v2.1.0: {}}
  moves: [x:v1.10.0]
an upgrade is preferred to a downgrade:
  gates: down
  lock: {a:v1.0.0: {x: "!=1.2.0"}, x:v1.2.0: {}}
  moves: [x:v1.10.0]
leaving a digest may be a downgrade:
  gates: up
  lock: {a:v1.0.0: {x: ">=1"}, "x@#a": {}}
  problems: {x: dependency downgrades are off}
a tag with a digest meets either:
  lock: {a:v1.0.0: {x: ">=1"}, b:v1.0.0: {x: "#a"}, "x:v1.2.0@#a": {}}
a family that is bumped together is not pulled back:
  gates: down
  lock: {a:v1.0.0: {x: "1.0.0"}, x:v2.0.0: {}}
  packages: {a: a:v2.0.0}
  problems: {x: a wants 1.0.0}
