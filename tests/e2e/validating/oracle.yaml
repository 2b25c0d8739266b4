# Each is a property of `spec`. Both the API server and `validate` must print `says` for each invalid value.
schemas:
  integer: {schema: {type: integer}, valid: [1, -5, 2.0, null], invalid: [1.5, "1", true, [], {}], says: must be of type integer}
  number: {schema: {type: number}, valid: [1, 1.5], invalid: ["1.5"]}
  flag: {schema: {type: boolean}, valid: [false], invalid: ["true", 0]}
  port: {schema: {x-kubernetes-int-or-string: true}, valid: [80, http], invalid: [1.5, true, {}]}
  range: {schema: {type: number, minimum: 1, maximum: 2}, valid: [1, 2], invalid: [0.5, 2.5], says: "spec.range: Invalid value"}
  open:
    schema: {type: integer, minimum: 1, maximum: 3, exclusiveMinimum: true, exclusiveMaximum: true}
    valid: [2]
    invalid: [1, 3]
  even: {schema: {type: integer, multipleOf: 2}, valid: [0, -4], invalid: [3, 10000000001]}
  tenth: {schema: {type: number, multipleOf: 0.1}, valid: [0.3, 1.5], invalid: [0.25]}
  length: {schema: {type: string, minLength: 2, maxLength: 3}, valid: [ab, äöü], invalid: [ä, abcd]}
  pattern: {schema: {type: string, pattern: '\d{2}$'}, valid: [a12], invalid: [12a, "a١٢", "12\n"]}
  choice:
    schema: {type: string, enum: [a, b]}
    valid: [a]
    invalid: [c, ""]
    says: 'supported values: "a", "b"'
  list:
    schema: {type: array, minItems: 1, maxItems: 2, items: {type: string}}
    valid: [[a], [a, a]]
    invalid: [[], [a, b, c], [1], [null], a]
  holes: {schema: {type: array, items: {type: string, nullable: true}}, valid: [[a, null]]}
  filled: {schema: {type: array, items: {type: string, default: a}}, valid: [[null]]}
  set:
    schema: {type: array, x-kubernetes-list-type: set, items: {type: string}}
    valid: [[a, b]]
    invalid: [[a, b, a]]
    says: 'spec.set[2]: Duplicate value: "a"'
  keyed:
    schema:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [port, protocol]
      items:
        type: object
        required: [port]
        properties: {port: {type: integer}, protocol: {type: string, default: TCP}, name: {type: string}}
    valid: [[{port: 1}, {port: 1, protocol: UDP}]]
    invalid: [[{port: 1, name: a}, {port: 1, protocol: TCP}]]
    says: "spec.keyed[1]: Duplicate value"
  required:
    schema:
      type: object
      required: [a, b, c]
      properties: {a: {type: string}, b: {type: string, default: x}, c: {type: string, nullable: true}}
    valid: [{a: "", c: null}, {a: x, b: null, c: x}]
    invalid: [{c: x}, {a: null, c: x}]
    says: "spec.required.a: Required value"
  closed:
    schema: {type: object, properties: {a: {type: array, items: {type: object}}}}
    valid: [{a: [{}]}]
    invalid: [{b: 1}, {b: null}, {a: [{b: 1}]}]
    says: unknown field
  map:
    schema: {type: object, minProperties: 1, maxProperties: 2, additionalProperties: {type: integer}}
    valid: [{a.b: 1}, {a: 1, b: 2, c: null}]
    invalid: [{}, {a: x}, {a: 1, b: 2, c: 3}]
  anyValues: {schema: {type: object, additionalProperties: true}, valid: [{a: 1, b: [x]}], invalid: [{a: {b: 1}}]}
  preserved:
    schema: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object}}}
    valid: [{a: {b: [{c: null}]}}]
    invalid: [{known: {a: 1}}, []]
  anything: {schema: {x-kubernetes-preserve-unknown-fields: true}, valid: [1, [{a: 1}], {a: {b: 1}}]}
  embedded:
    schema: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
    valid: [{apiVersion: v1, kind: A, metadata: {name: a}, data: 1}]
    invalid: [{kind: A}, {apiVersion: v1, kind: A, metadata: {nmae: a}}]
  one:
    schema: {type: object, properties: &two {a: {type: integer}, b: {type: integer}}, oneOf: &either [{required: [a]}, {required: [b]}]}
    valid: [{a: 1}]
    invalid: [{}, {a: 1, b: 1}]
  any: {schema: {type: object, properties: *two, anyOf: *either}, valid: [{a: 1, b: 1}], invalid: [{}]}
  all: {schema: {type: object, properties: *two, allOf: *either}, valid: [{a: 1, b: 1}], invalid: [{a: 1}]}
  none: {schema: {type: object, properties: *two, not: {required: [a]}}, valid: [{b: 1}], invalid: [{a: 1}]}

  plainRule:
    schema:
      type: object
      properties: {min: {type: integer, default: 2}, max: {type: integer}}
      x-kubernetes-validations: [{rule: self.min <= self.max}]
    valid: [{max: 2}]
    invalid: [{max: 1}]
    says: "failed rule: self.min <= self.max"
  absentField:
    schema: {type: object, properties: *two, x-kubernetes-validations: [{rule: self.a > 0 || self.b > 0}]}
    valid: [{b: 1}]
    invalid: [{a: 0}]
    says: "no such key: b evaluating rule"
  computed:
    schema:
      type: object
      properties: {size: {type: integer}}
      x-kubernetes-validations:
        - {rule: self.size < 5, message: unused, messageExpression: "'%d is too big'.format([self.size])", fieldPath: .size, reason: FieldValueForbidden}
    invalid: [{size: 7}]
    says: "spec.computed.size: Forbidden: 7 is too big"
  fallback:
    schema:
      type: object
      properties: {note: {type: string, maxLength: 9}}
      x-kubernetes-validations: [{rule: "false", message: the plain one, messageExpression: self.note, fieldPath: "['note']", reason: FieldValueRequired}]
    invalid: [{}, {note: " "}, {note: "a\nb"}]
    says: "spec.fallback.note: Required value: the plain one"
  transition: {schema: {type: integer, x-kubernetes-validations: [{rule: self > oldSelf && false}]}, valid: [1]}
  firstTime:
    schema: {type: integer, x-kubernetes-validations: [{rule: oldSelf.hasValue() || self == 1, optionalOldSelf: true}]}
    valid: [1]
    invalid: [2]
  eachItem:
    schema: {type: array, maxItems: 9, items: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}
    valid: [[]]
    invalid: [[1, 0]]
    says: "spec.eachItem[1]: Invalid value"
  eachValue:
    schema: {type: object, maxProperties: 9, additionalProperties: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}
    valid: [{a: 1}]
    invalid: [{a: 0}]
  escaped:
    schema:
      type: object
      properties: {namespace: {type: integer}, a-b: {type: integer}, c.d/e__f: {type: integer}}
      x-kubernetes-validations:
        - rule: self.__namespace__ + self.namespace + self.?a__dash__b.orValue(0) == self.c__dot__d__slash__e__underscores__f
    valid: [{namespace: 1, a-b: 1, c.d/e__f: 3}]
    invalid: [{namespace: 1, c.d/e__f: 3}]
  nulls:
    schema:
      type: object
      properties: {a: {type: integer, nullable: true, x-kubernetes-validations: [{rule: self > 0}]}}
      x-kubernetes-validations: [{rule: "!has(self.a)"}]
    valid: [{a: null}]
    invalid: [{a: 1}]
  typed:
    schema:
      type: object
      properties:
        ratio: {type: number}
        at: {type: string, format: date-time}
        day: {type: string, format: date}
        wait: {type: string, format: duration}
        raw: {type: string, format: byte, maxLength: 8}
      x-kubernetes-validations:
        - rule: self.ratio / 2.0 == 0.5 && self.day + self.wait == self.at && self.raw == b'hi'
    valid: [{ratio: 1, at: "2024-01-02T02:30:00+01:00", day: "2024-01-02", wait: 90m, raw: aGk=}]
    invalid: [{ratio: 1, at: "2024-01-02T02:30:00Z", day: "2024-01-02", wait: 90m, raw: aGk=}]
  either:
    schema:
      x-kubernetes-int-or-string: true
      x-kubernetes-validations: [{rule: "type(self) == string ? self == '100%' : self == 1000"}]
    valid: [100%, 1000]
    invalid: [5%, 5]
  provider:
    schema:
      type: object
      properties:
        managementPolicies: {type: array, maxItems: 9, default: ["*"], items: {type: string, maxLength: 20}}
        forProvider: {type: object, default: {}, properties: {region: {type: string}}}
        initProvider: {type: object, properties: {region: {type: string}}}
      x-kubernetes-validations:
        - rule: >-
            !('*' in self.managementPolicies || 'Create' in self.managementPolicies) || has(self.forProvider.region)
            || (has(self.initProvider) && has(self.initProvider.region))
          message: region is a required parameter
    valid: [{managementPolicies: [Observe]}, {initProvider: {region: a}}]
    invalid: [{}]
    says: region is a required parameter

formats:
  bsonobjectid: {valid: [507f1f77bcf86cd799439011], invalid: [507f]}
  byte: {valid: [aGk=], invalid: [aGk, "a b", ""]}
  cidr: {valid: [10.0.0.1/8, "::/0"], invalid: [10.0.0.0, 10.0.0.0/33]}
  creditcard: {valid: [4111 1111 1111 1111], invalid: [4111 1111 1111 1112]}
  date: {valid: ["2024-02-29"], invalid: ["2023-02-29", "2024-2-9"]}
  date-time: {valid: ["2024-01-01T00:00:00Z", "2024-01-01t00:00:00.5+01:00"], invalid: ["2024-01-01", "2024-01-01T25:00:00Z", "2024-01-01 00:00:00Z", "2024-01-01T00:00:00"]}
  duration: {valid: [1h30m, 3 days, 2w], invalid: [soon, "5", 5 parsecs]}
  email: {valid: [a.b@example.org, A <a@b>], invalid: [a, a@, a b@c]}
  hexcolor: {valid: ["#fff", a0b1c2], invalid: ["#ffff"]}
  hostname: {valid: [example.org, localhost, a-b.example.org], invalid: [my-host, -a.org, a..org, a_b.org, a.b1, ""]}
  ipv4: {valid: [10.0.0.1, 010.0.0.1], invalid: [10.0.0, 256.0.0.1, "::1"]}
  ipv6: {valid: ["::1"], invalid: [10.0.0.1, ":::"]}
  isbn: {valid: [0-306-40615-2, 978-0-306-40615-7], invalid: [0-306-40615-3]}
  mac: {valid: ["00:1a:2b:3c:4d:5e", 001a.2b3c.4d5e], invalid: ["00:1a:2b"]}
  novel: {valid: [anything]}
  rgbcolor: {valid: ["rgb(0, 128, 255)"], invalid: ["rgb(0,0,256)"]}
  ssn: {valid: [123-45-6789], invalid: ["123456789"]}
  uri: {valid: ["https://a.org/b?c", /path, "mailto:a@b"], invalid: [a.org, "", "http://a b/", "http://a:b/"]}
  uuid: {valid: [123e4567-e89b-12d3-a456-426614174000], invalid: [123e4567]}
  uuid4: {valid: [123e4567-e89b-42d3-a456-426614174000], invalid: [123e4567-e89b-12d3-a456-426614174000]}

metadata:
  valid: [{name: a.b-c}, {labels: {a.org/b: ""}}, {annotations: {A.org/b: any text}}, {creationTimestamp: null}]
  invalid: [{name: Upper}, {lables: {}}, {labels: {a: 1}}, {labels: {a: b c}}, {labels: {a/b/c: d}}, {annotations: {a b: c}}]

# Expressions that are true.
truths:
  - "1 < 1.5 && 2u > 1 && int('7') == 7 && string(7) == '7' && size('äö') == 2"
  - "[1, 2].all(x, x > 0) && [1, 2].exists_one(x, x == 2) && {'a': 1}.exists(k, k == 'a')"
  - "[1, 2].filter(x, x > 1).map(x, x * 2) == [4]"
  - "{'a': 1}.all(k, v, k == 'a' && v == 1) && [5, 6].exists(i, v, i == 1 && v == 6) && [5, 5].existsOne(i, v, i == 0)"
  - "[5, 6].transformList(i, v, i > 0, i + v) == [7] && {'a': 1}.transformMap(k, v, v + 1) == {'a': 2}"
  - "[1, 2].isSorted() && ![2, 1].isSorted() && [1, 2].sum() == 3 && [0.5, 1.0].sum() == 1.5"
  - "[2, 1, 3].min() == 1 && [1, 2].max() == 2 && [1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2"
  - "sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])"
  - "'äbcb'.indexOf('b') == 1 && 'abcb'.indexOf('b', 2) == 3 && 'abcb'.lastIndexOf('b') == 3 && 'a'.indexOf('z') == -1"
  - "' A-b '.trim().lowerAscii().replace('-', '+').substring(1) == '+b' && 'a,b'.split(',') == ['a', 'b'] && 'ab'.charAt(1) == 'b'"
  - "'ab'.startsWith('a') && 'ab'.endsWith('b') && 'ab'.contains('b') && 'ab'.matches('^a') && !'١'.matches('\\\\d')"
  - "'a1b22'.find('[0-9]+') == '1' && 'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'a1b2'.findAll('[0-9]', 1) == ['1']"
  - "{'a': 1}[?'b'].orValue(2) == 2 && optional.of(1).optMap(x, x + 1).value() == 2 && [1, 2].last().value() == 2"
  - "isURL('https://a.org') && !isURL('a.org') && url('https://u@[::1]:80/a b').getHost() == '[::1]:80'"
  - "url('https://[::1]:80/').getHostname() == '::1' && url('https://a.org').getPort() == '' && url('/a').getScheme() == ''"
  - "url('https://a.org/a b').getEscapedPath() == '/a%20b' && url('/?a=1&a=b+c').getQuery() == {'a': ['1', 'b c']}"
  - "isIP('::1') && !isIP('010.0.0.1') && !isIP('::ffff:1.2.3.4') && ip('10.0.0.1').family() == 4 && ip('::1').isLoopback()"
  - "!ip.isCanonical('2001:DB8::1') && ip('10.0.0.1').isGlobalUnicast() && ip('fe80::1').isLinkLocalUnicast()"
  - "cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/8').containsIP(ip('11.0.0.0')) && !isCIDR('10.0.0.0')"
  - "cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))"
  - "string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8' && cidr('::1/128').ip() == ip('::1') && cidr('::/0').prefixLength() == 0"
  - "isQuantity('1.5Gi') && !isQuantity('1GB') && quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1k').asInteger() == 1000"
  - "quantity('100m').add(quantity('200m')) == quantity('0.3') && quantity('1').sub(2).compareTo(quantity('0')) == -1"
  - "!quantity('500m').isInteger() && quantity('500m').asApproximateFloat() == 0.5"
  - "isSemver('1.2.3-a') && !isSemver('v1.2') && isSemver('v1.2', true) && semver('1.2.3').minor() == 2"
  - "semver('1.2.3-a').isLessThan(semver('1.2.3')) && semver('1.10.0').compareTo(semver('1.9.0')) == 1"
  - "!format.dns1123Label().validate('a-b').hasValue() && format.dns1035Label().validate('1a').hasValue()"
  - "!format.named('dns1123SubdomainPrefix').value().validate('a.b-').hasValue() && !format.named('novel').hasValue()"
  - "duration('1h') > duration('59m') && timestamp('2024-03-01T00:00:00Z').getFullYear() == 2024"

# Expressions that have no value.
failures:
  - "[1].filter(x, x > 1).min() == 1"
  - "[1][dyn(1)] == 1"
  - "1 / [0][0] == 1"
  - "url('a' + '.org').getHost() == ''"
  - "quantity('1' + 'GB').isInteger()"
  - "quantity('1.5').asInteger() == 1"
  - "ip('1' + '.2').family() == 4"
