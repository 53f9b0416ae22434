package main

func Example() {
	main()
	// Output:
	// posts: 0 hits: 0
	// posts: 0 hits: 1
	// posts: 1 hits: 1
}
