package main

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// plotLatency draws latency against the arrival rate, up to the last rate that a server kept up with.
func plotLatency(path string, results []*result) error {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "thousand calls a second", "latency in ms"
	p.Legend.Top, p.Legend.Left, p.Legend.Padding = true, true, 3
	p.Add(plotter.NewGrid())
	for _, server := range []struct {
		name  string
		peer  bool
		color color.Color
	}{{"peer", true, color.RGBA{0xd5, 0x5e, 0x00, 0xff}}, {"Tollgate", false, color.RGBA{0x00, 0x72, 0xb2, 0xff}}} {
		for _, f := range []figure{p99, p50} {
			xys := curve(results, server.peer, f)
			if len(xys) == 0 {
				continue
			}
			line, points, err := plotter.NewLinePoints(xys)
			if err != nil {
				return err
			}
			line.Color, points.Color, points.Shape = server.color, server.color, draw.CircleGlyph{}
			if f == p50 {
				line.Dashes = []vg.Length{4, 3}
			}
			p.Add(line, points)
			p.Legend.Add(server.name+" "+columns[f].heading, line)
			p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
		}
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 1.05*p.X.Max, 0.8*p.Y.Min, 1.5*p.Y.Max
	return p.Save(18*vg.Centimeter, 10*vg.Centimeter, path)
}

func curve(results []*result, peer bool, f figure) (xys plotter.XYs) {
	const keptUp = 0.98
	for _, r := range results {
		if middle := medians(r.runs); r.peer == peer && middle[perSecond] >= keptUp*float64(r.rate) {
			xys = append(xys, plotter.XY{X: float64(r.rate) / 1000, Y: middle[f]})
		}
	}
	return xys
}
