package size

import "cmp"

// A place says how a walk came to a part of a value. The zero place is the value itself, or an element of it.
type place struct {
	// home is the package of the outermost struct, which is taken to be the user's own.
	home string
	// nested says that the walk has entered a field.
	nested bool
	// borrowed says that it has followed a pointer in a field, which may lead to something that others use too.
	borrowed bool
	// foreign says that it is in the private state of another package, or behind an interface with methods. The
	// code there may rely on the capacity of a slice, or on two slices sharing an array, so only strings are replaced.
	foreign bool
	// pinned says that it is in the key of a map or in an error, where pointers are compared with == and so must stay.
	pinned bool
	// inMap says that it is looking at a copy of a map's entry, so that a change would be lost.
	inMap bool
}

func (p place) inField(f *field) place {
	p.nested, p.home = true, cmp.Or(p.home, f.home, f.PkgPath)
	p.foreign = p.foreign || f.PkgPath != "" && !f.Anonymous && f.PkgPath != p.home
	return p
}

func (p place) behindPointer() place {
	p.borrowed = p.nested
	return p
}

func (p place) inInterface(l *layout) place {
	p.foreign = p.foreign || p.nested && l.t.NumMethod() > 0
	p.inMap = false
	return p
}
