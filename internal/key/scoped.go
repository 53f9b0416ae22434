package key

// A scoped key is a generation and then a record. A tenant's list needs one for each row, so it is built without a
// new string and without SHA-256: it has the fields of the record, and the scope in the text that a record with a
// number or a UUID leaves empty.

// maxScoped bounds a scope and a kind together. It keeps a scoped key far below MaxIdentity.
const maxScoped = 1 << 10

// scopedPair reports whether the identities of two parts make that of a scoped key.
func scopedPair(first, second *Key) bool {
	return first.isScope() && second.isNumberedRecord() && len(first.text)+len(second.prefix.Kind) <= maxScoped
}

// isScope reports whether k has the identity of a generation.
func (k *Key) isScope() bool {
	return k.prefix.shape() == shapeParts && k.text != "" && k.text[0] == tagScope
}

// isNumberedRecord reports whether k is a kind with a number or a UUID, and leaves its text empty.
func (k *Key) isNumberedRecord() bool { return k.prefix.shape().numbered() && k.text == "" }

func (k *Key) scoped() bool { return k.prefix.shape().numbered() && k.text != "" }

// SetScoped makes the zero key k the key of two parts, if that is a scoped key whose version needs no digest.
// Otherwise it does nothing and returns false.
func (k *Key) SetScoped(generation, record *Key) bool {
	if !scopedPair(generation, record) || generation.prefix.versionKind() != versionGenerations {
		return false
	}
	// With the record's own kind, the key would share an entry with k.Identity().At(t), which no touch outdates.
	var kind versionKind
	switch record.prefix.versionKind() {
	case versionNone:
		kind = versionGenerations
	case versionTime:
		kind = versionScopedTime
	case versionCounter:
		kind = versionScopedCounter
	default:
		return false
	}
	k.setScopedIdentity(generation, record)
	k.setVersion(kind, record.version[0], record.version[1])
	k.gens = generation.gens
	return true
}

func (k *Key) setScopedIdentity(generation, record *Key) {
	k.prefix = Prefix{record.prefix.Kind, formOf(record.prefix.shape(), 1)}
	k.num = record.num
	k.text = generation.text
	k.hash = Mix(generation.hash + record.hash)
}
