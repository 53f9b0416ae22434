package sqltext

import "strconv"

// An Argument says which of a query's arguments a placeholder stands for.
type Argument struct {
	Position int    // from 1, if the arguments have no names; zero if that is not sure
	Name     string // if they have names
}

// arguments is the placeholders of a text.
type arguments struct {
	at    map[int]Argument // by the index of the token
	uses  map[int]int      // how many placeholders have each position
	count int              // the highest position
}

// numberArguments numbers the placeholders as the database does.
func (s *source) numberArguments() arguments {
	a := arguments{at: map[int]Argument{}, uses: map[int]int{}}
	named := map[string]int{}
	for i, t := range s.tokens {
		if s.syntax != Postgres && s.confusesDrivers(i) {
			return arguments{}
		}
		if t.Kind != Placeholder {
			continue
		}
		number, err := strconv.Atoi(t.Text[1:])
		var argument Argument
		switch {
		case t.Text == "?":
			argument.Position = a.count + 1
		case t.Text[0] == '?', t.Text[0] == '$' && s.syntax == Postgres:
			argument.Position = number
		case s.syntax == Postgres:
			argument.Name = t.Text[1:]
		default: // SQLite gives a name the next position when it first appears.
			if named[t.Text] == 0 {
				named[t.Text] = a.count + 1
			}
			argument = Argument{named[t.Text], t.Text[1:]}
			if err == nil && number != argument.Position {
				return arguments{} // one driver goes by the number in $2, and another by its position
			}
		}
		a.at[i] = argument
		a.uses[argument.Position]++
		a.count = max(a.count, argument.Position)
	}
	return a
}

// confusesDrivers reports whether the token at i makes it unsure which placeholder gets which argument. Drivers share
// them out among several statements in different ways, and SQLite reads $a::b and $a(b) as one name.
func (s *source) confusesDrivers(i int) bool {
	t := s.tokens[i]
	previous := s.tokens.At(i - 1)
	return previous.Is(";") && !t.Is(";") || previous.Kind == Placeholder && (t.Kind == Placeholder || t.Is("("))
}

// lists returns the ranges of arguments for [Query.Lists].
func (a arguments) lists(s *source) (lists [][2]int) {
	for i, t := range s.tokens {
		if !t.Is("in") || !s.tokens.At(i+1).Is("(") {
			continue
		}
		first := a.at[i+2].Position
		next := first
		for at := i + 2; next > 0 && a.at[at] == (Argument{Position: next}) && a.uses[next] == 1; at += 2 {
			next++
			if s.tokens.At(at+1).Is(")") && next-first > 1 {
				lists = append(lists, [2]int{first - 1, next - 1})
			}
			if !s.tokens.At(at + 1).Is(",") {
				break
			}
		}
	}
	return lists
}
