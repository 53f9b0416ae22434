package main

func Example() {
	main()
	// Output:
	// loading 2
	// [[Hello] [Draft]] <nil>
	// [[Hello] [Draft]] <nil>
	// loading 1
	// [[Hello] [Final]] <nil>
}
