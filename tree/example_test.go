package tree_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

func ExampleTree_Resolve() {
	ctx := context.Background()
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	cache, err := gencache.New(store, "folder sizes", gencache.Options[int]{})
	if err != nil {
		log.Fatal(err)
	}

	subfolders := map[string][]string{"/": {"/docs", "/src"}, "/src": {"/src/app", "/src/lib"}}
	bytes := map[string]int{"/docs": 10, "/src/app": 200, "/src/lib": 3000}

	sizes := tree.Tree[string, int]{
		Key: func(path string) gencache.Key { return store.Generation(gencache.ScopeOf("folder", path)) },
		Children: func(ctx context.Context, missed []string) ([][]string, error) {
			fmt.Println("list", missed) // one query for the level
			lists := make([][]string, len(missed))
			for i, path := range missed {
				lists[i] = subfolders[path]
			}
			return lists, nil
		},
		Build: func(ctx context.Context, path string, children []int) (int, error) {
			total := bytes[path]
			for _, size := range children {
				total += size
			}
			return total, nil
		},
	}
	fmt.Println(sizes.Resolve(ctx, cache, "/"))

	// A touch rebuilds one folder and those above it.
	bytes["/src/app"] = 500
	if err := store.Touch(ctx, gencache.ScopeOf("folder", "/src/app")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sizes.Resolve(ctx, cache, "/"))

	// Output:
	// list [/]
	// list [/docs /src]
	// list [/src/app /src/lib]
	// [3210] <nil>
	// list [/]
	// list [/src]
	// list [/src/app]
	// [3510] <nil>
}
