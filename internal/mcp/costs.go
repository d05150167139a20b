package mcp

import (
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/args"
	"github.com/tollgate/tollgate/internal/format/rawjson"
)

// Costs reads a tool's result at the paths of a Result's SettleFrom. It reports and leaves out the counters
// for which there is no cost, so that they keep their reservations.
func Costs(result jsontext.Value, from map[string]string, unusable func(path string, err error)) counters.Costs {
	if result == nil {
		return nil
	}
	costs := counters.Costs{}
	for counter, path := range from {
		if cost, err := costAt(result, path); err == nil {
			costs[counter] = cost
		} else {
			unusable(path, err)
		}
	}
	return costs
}

// costAt walks the text, since a result may be far past the limits on arguments.
func costAt(value jsontext.Value, text string) (counters.Amount, error) {
	path, err := args.Result.Parse(text)
	if err != nil || path.HasWildcard() {
		return 0, errors.New("it is no path to one value in a result")
	}
	for _, step := range path {
		if step.IsKey() {
			value = rawjson.Lookup(value, step.Key)
		} else {
			value = elementAt(value, step.Index)
		}
	}
	units, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return 0, errors.New("it is missing, or no finite number")
	}
	return counters.AmountOf(units)
}

func elementAt(list jsontext.Value, index int) jsontext.Value {
	for element := range rawjson.Elements(list) {
		if index == 0 {
			return element
		}
		index--
	}
	return nil
}
